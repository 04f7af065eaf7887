"""`sql`: parse the query, prove that it splits, cut it into stages, and run each stage on partitions."""
