"""What people read: sentences, Markdown, charts, pictures and the HTML report."""
