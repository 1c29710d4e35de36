from sklearn.datasets import load_wine
import slowwave as sw

x, y = load_wine(return_X_y=True)
model = sw.ForwardForwardClassifier(awake=128, random_state=0).fit(x[::2], y[::2])
assert model.score(x[1::2], y[1::2]) > 0.9
print(model.passes_)  # Passes(positive=497, negative=0, resting=3)

from slowwave import forward_forward as ff
from slowwave.data.sets import load

digits = load("digits")
rule = ff.Caffeine(widths=(50, 50), batch_size=64)
network = rule.network(*digits.train, seed=0)  # .to("cuda") goes here
trainer = ff.Trainer(network, rule, *digits.train, epochs=3, schedule=ff.Alternating(awake=16))

trainer.run_epoch()
print(network.accuracy(*digits.test), trainer.goodness(), trainer.passes)

arrays, fields = trainer.state()  # NumPy arrays and JSON
trainer.restore(arrays, fields)  # in any trainer made with the same arguments
trainer.run()

class SetPoint(ff.Rule):
    def positive_loss(self, seen):
        return (seen.goodness - 3).square()


sw.ForwardForwardClassifier(SetPoint(), widths=(50,), awake=4, epochs=3).fit(*digits.train)
