"""Conditions that are evolved expressions: trees and code fragments."""
