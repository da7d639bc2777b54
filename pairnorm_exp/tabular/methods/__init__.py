"""The boosted trees and the networks that read labels, which are members of `auto`."""
