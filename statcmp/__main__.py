from statcmp.run.cli import command

if __name__ == "__main__":
    command()
