# The same where the whole backbone trains. Its tasks are not those of the first run.
preset: demo
demo_domains: [mnist, blended]
findings: [effusion, edema]
reports: [passes.csv, bifine/passes.csv]
