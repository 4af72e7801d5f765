"""What meshes have beyond their files: intrinsic features, labels of faces and vertices, and coloured copies."""
