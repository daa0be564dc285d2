"""The models that CGM is compared with. All have two classes, as in its paper."""
