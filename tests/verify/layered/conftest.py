import sys
from pathlib import Path

# The campaign is part of the repository, and not of the installed package.
sys.path.append(str(Path(__file__).parents[3]))
