import numpy as np
from slowwave.spiking import Rule, Stimulus, calibrate, night

random = np.random.default_rng(0)
weights = [random.normal(0, 0.05, shape).astype(np.float32) for shape in [(200, 784), (10, 200)]]
scales = calibrate(weights, peak_activations=[3.0, 1.5], gain=20)
rule = Rule(scales, thresholds=[10, 10], decay=0.999, inc=0.032, dec=0.0033)
stimulus = Stimulus(mean=random.random((28, 28)), rate=100, steps=5000, seed=0, window=11)

result = night(weights, stimulus, rule)
print([int(counts.sum()) for counts in result.spike_counts])

first = night(weights, stimulus.raster(0, 1234), rule)
rest = night(first.weights, stimulus.raster(1234), rule, potentials=first.potentials)
assert all(np.array_equal(a, b) for a, b in zip(rest.weights, result.weights))

from slowwave.spiking import steps

for hidden, output in steps(weights, stimulus.raster(0, 3), rule):
    print(hidden.pre.sum(), hidden.charged.max(), hidden.fired.sum())
