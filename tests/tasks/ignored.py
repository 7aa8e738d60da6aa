"""A folder whose .gitignore files use each kind of rule."""


def write_with_ignored_files(folder):
    rules = {
        ".gitignore": "\ufeff*.log\r\n/data\r\nbuild/\r\n!keep.log\r\n**/tmp/*\r\n!**/tmp/.keep\r\n\\#x\r\n!\r\n",
        "src/.gitignore": "!debug.log\n/local.py\n!sub/\nonly/*\n!only/*.py\n# a.py\ndeep/**  \n!deep/a\n",
        "src/all/.gitignore": "*\n!*/\n!*.py\n",
    }
    names = "a.py a.log keep.log data/x src/data/x src/build/keep.log build src/debug.log src/local.py #x src/tmp/a"
    names += " src/tmp/.keep src/sub/local.py src/sub/b.log src/only/a.py src/only/a.c src/all/d/a.py src/all/d/a.c"
    names += " src/deep/a src/deep/b src/a.py src/sub/outputs/a"
    for name, text in (dict.fromkeys(names.split(), "") | rules).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
