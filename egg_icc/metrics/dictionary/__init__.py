"""The parts of a lexicon: its words, the choice of their meanings, and reading and writing with them."""
