"""Compounding: each frame averaged with its neighbours, as far as they show the same tissue.

It keeps to calls of OpenCV that stay on one thread at a probe's frame size. The others, such as `multiply`,
`reduce` and `pyrDown`, leave threads spinning on the engine's cores.
"""
