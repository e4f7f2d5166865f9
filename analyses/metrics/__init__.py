"""One file a metric. The registry finds every `Metric` and `Record` that a file here declares."""
