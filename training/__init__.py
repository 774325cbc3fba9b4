"""Scripts that train the models on a desktop. Run them in a checkout, with `python -m`."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# oneDNN trains these networks twice as fast, and TensorFlow turns it on for some processors only.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
