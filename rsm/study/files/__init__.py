"""A file as a study, and an analysis as a workbook."""
