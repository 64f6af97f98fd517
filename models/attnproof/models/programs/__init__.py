"""Programs as their authors write them: RASP, as Tracr's objects, and C-RASP, as text."""
