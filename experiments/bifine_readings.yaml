# Readings of BiFine, on the development tasks: docs/results.md. For the demo's, add:
#   --config preset=demo object_tasks=all
preset: frozen
object_tasks: [amazon->caltech, webcam->caltech, dslr->caltech]
reports: [bifine/table2.csv]
partial_methods:
  first: &first
    method: bifine
    similarity: clamped
    centred: false
    smoothing: 0
    warm_up: 0
    floor: 0
    temperature: 0.05
    separation_over_pairs: mean
  nearest: {<<: *first, similarity: nearest}
  clamped_mean: {<<: *first, similarity: clamped_mean}
  shifted: {<<: *first, similarity: shifted}
  smoothed: {<<: *first, smoothing: 0.9}
  warm_floor: {<<: *first, warm_up: 0.2, floor: 0.1}
  centred: {<<: *first, centred: true}
  summed: {<<: *first, separation_over_pairs: sum}
  auxiliary: {<<: *first, weights_auxiliary: true}
  softmax: &softmax {<<: *first, similarity: softmax}
  softmax_smoothed: {<<: *softmax, smoothing: 0.9, warm_up: 0.1}
  softmax_centred: {<<: *softmax, centred: true}
  softmax_centred_smoothed: {<<: *softmax, centred: true, smoothing: 0.9}
  softmax_centred_summed: {<<: *softmax, centred: true, smoothing: 0.9, separation_over_pairs: sum}
  softmax_warm_floor: &warm {<<: *softmax, smoothing: 0.9, warm_up: 0.2, floor: 0.1}
  softmax_warm_softer: {<<: *warm, floor: 0, temperature: 0.15}
rows: [source_only, etn, first, nearest, clamped_mean, shifted, smoothed, warm_floor, centred,
       summed, auxiliary, softmax, softmax_smoothed, softmax_centred, softmax_centred_smoothed,
       softmax_centred_summed, softmax_warm_floor, softmax_warm_softer]
