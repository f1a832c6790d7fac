"""The state folder of one wearer: a SQLite file, and functions that read and write its tables."""
