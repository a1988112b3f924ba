from .notebook import NotebookEditor as NotebookEditor
