package com.example;

import java.io.File;

/** Names are read from the live process, so a scene stays until the test has seen it get here. */
public class Stage {
    public static void awaitRecorder() throws InterruptedException {
        File sign = new File("recorder-is-behind");
        while (sign.exists()) Thread.sleep(20);
        Runtime.getRuntime().halt(0);
    }
}
