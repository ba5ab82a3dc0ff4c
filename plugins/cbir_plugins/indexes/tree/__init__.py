"""Duaimi's cluster tree, with centroid relocation. Each *mother* cluster is a binary tree down to single rows.

`index` builds it. `agglomerate` clusters the rows, and the dendrogram is cut into mothers. `trials` then finds how many
mothers a search should visit, and does so again whenever the catalog has grown enough.

Between builds, `regroup` and `subtrees` keep it in step:

1. An addition joins its nearest mother, descends to a bucket, and becomes the sibling of the nearest row there. The
   centroids on its path move. A removal leaves likewise.
2. Once a mother has changed enough, rows are *relocated*: its members to the nearest of the centroids around it, and
   its nearest mothers' members to it, if it is now nearer.
3. A mother splits when it is oversized, and goes when it is empty. Its binary tree is built anew once enough of it has
   changed.

The core builds the whole tree anew at each refit. `arrays` describes how it is stored.
"""
