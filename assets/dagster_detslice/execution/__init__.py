"""How runs happen: the instance, launching, locks, executors and Celery."""
