"""Desktop scripts that train the voters. Run them from a checkout: `python -m training.train`."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# oneDNN trains these networks twice as fast, and TensorFlow turns it on for some processors only.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
