"""The fitted model: tree arrays, prediction and the file format. It never imports scikit-learn."""
