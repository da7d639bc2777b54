"""Trials → cells: the choice by validation, and all statistics. Nothing here imports torch."""
