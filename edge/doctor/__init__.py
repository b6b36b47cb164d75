"""What this machine has and lacks, and the next command to run."""
