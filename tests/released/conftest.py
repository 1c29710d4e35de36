# It imports modules by the names that they had in that commit.
collect_ignore = ["write.py"]
