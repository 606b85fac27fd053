"""The rules: policy, council, escalations, theses, the watch, and the views of them."""
