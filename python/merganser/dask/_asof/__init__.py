"""`merge_asof`: survey the pieces, lay out partitions, move the rows, carry boundary rows, and join."""
