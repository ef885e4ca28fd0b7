# Each baseline with source and target rows in one BatchNorm pass, and in two.
# Only the development findings and tasks: docs/results.md.
preset: frozen
hospitals: [nih, openi]
findings: [consolidation, effusion, edema]
object_sets: [office_caltech]
object_tasks: [amazon->caltech, webcam->caltech]
# Those with BatchNorm above a frozen backbone.
rows: [dann, cdan, mcd, mdd, daln, st, cst, mcc, bsp, iw_dann, iw_cdan, coral, drmea, safn, csdn]
reports: [passes.csv, bifine/passes.csv]
