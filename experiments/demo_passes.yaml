# The same where the whole backbone trains.
preset: demo
demo_domains: [mnist, faded, blended]
findings: [effusion, edema]
reports: [passes.csv, bifine/passes.csv]
