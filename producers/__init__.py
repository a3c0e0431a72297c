"""Where posts come from: file readers, named datasets, the simulator and the replay."""
