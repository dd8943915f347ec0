"""Icons, samples and models, installed as ``embr_resources``."""
