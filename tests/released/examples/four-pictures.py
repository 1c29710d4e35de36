from slowwave.experiments.patches.model import recognised, spend_day
from slowwave.experiments.patches.settings import PatchesSettings

evening = spend_day(PatchesSettings(overlap=13), seed=0)
assert recognised(evening.after_second, evening.pictures).tolist() == [False, False, True, True]
assert recognised(evening.sleep().weights[0], evening.pictures).all()
