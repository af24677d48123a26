"""From an uploaded file to features: readers, stored datasets, labels and the feature preprocessor."""
