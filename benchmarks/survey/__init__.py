"""Every feature, on tables of every shape, through every interface: python -m benchmarks.survey [WORD]"""
