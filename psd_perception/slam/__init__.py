"""Camera poses from ORB-SLAM3. It is under the GPL, so it is optional, and only worker.py's process loads it."""
