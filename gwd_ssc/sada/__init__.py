"""Scale-aware data augmentation (Dai et al., 2021): the crops, texts and parts to train on."""
