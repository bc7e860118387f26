"""scikit-learn's interface: parameters, labels, votes and the choice of k. The indexes do all searching."""
