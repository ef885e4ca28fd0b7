# Each baseline with source and target rows in one BatchNorm pass, and in two.
# Only the development findings: docs/results.md.
preset: frozen
hospitals: [nih, openi]
seeds: [0, 1, 2]
findings: [consolidation, effusion, edema]
reports: [table2.csv]
methods:
  dann_joint: {method: dann, joint_pass: true}
  dann_separate: {method: dann, joint_pass: false}
  cdan_joint: {method: cdan, joint_pass: true}
  cdan_separate: {method: cdan, joint_pass: false}
  mcd_joint: {method: mcd, joint_pass: true}
  mcd_separate: {method: mcd, joint_pass: false}
  mdd_joint: {method: mdd, joint_pass: true}
  mdd_separate: {method: mdd, joint_pass: false}
  daln_joint: {method: daln, joint_pass: true}
  daln_separate: {method: daln, joint_pass: false}
  st_joint: {method: st, joint_pass: true}
  st_separate: {method: st, joint_pass: false}
  cst_joint: {method: cst, joint_pass: true}
  cst_separate: {method: cst, joint_pass: false}
