// hipRTC has __half built in.
