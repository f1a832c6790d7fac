"""The wearer's report. `history` and `days` give the table on the base install; `page` needs the extra."""
