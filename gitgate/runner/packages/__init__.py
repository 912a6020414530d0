"""Gives a checkout the packages that its lockfiles and manifests ask for."""
