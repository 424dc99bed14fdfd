from detslice.cli import start

if __name__ == "__main__":  # worker processes import this module too
    start()
