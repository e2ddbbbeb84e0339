"""Run folders, checkpoints, replay, the chunked loop and the spread over devices."""
