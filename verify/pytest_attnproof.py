"""The module that pytest loads in every run.

pytest rewrites the asserts of a plugin's top-level modules. In a distribution that has none, it
takes the names one level down, and so would rewrite any project's own `models` or `verify`.
"""

pytest_plugins = ["attnproof.pytest_plugin"]
