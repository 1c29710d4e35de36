"""Does spike replay revive old memories, or only rebalance a tilted network?"""
