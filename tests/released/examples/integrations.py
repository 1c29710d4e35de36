import slowwave as sw
from sklearn.datasets import load_wine

x, y = load_wine(return_X_y=True, as_frame=True)
y = y.map({0: "barolo", 1: "grignolino", 2: "barbera"})
late = y == "barbera"

classifier = sw.ContinualClassifier(random_state=0).fit(x[~late], y[~late])
classifier.learn(x[late], y[late])
assert list(classifier.classes_) == ["barbera", "barolo", "grignolino"]

classifier.save("wine.safetensors")
assert sw.ContinualClassifier.load("wine.safetensors").score(x, y) > 0.95

from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

pipeline = make_pipeline(GaussianRandomProjection(8), sw.ContinualClassifier())
pipeline.fit(x[~late], y[~late])
pipeline[-1].learn(pipeline[:-1].transform(x[late]), y[late])
