"""Races Frit against its peers on about a hundred architectures, to find where Frit is slow."""
