"""Memory, the stages of a night, and sleep()."""
