"""Every target and prediction with its outcome: made shard by shard, and read class by class."""
