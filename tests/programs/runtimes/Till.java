package com.example;

import java.util.concurrent.locks.ReentrantLock;

/** A Java program in several scenes. Each prints what it has measured, as JSON. */
public class Till {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();
    static long seed = 1;
    static Object[] kept = new Object[400_000];

    static long since(long start) {
        return (System.nanoTime() - start) / 1_000_000;
    }

    static void inner() {
        for (int i = 0; i < 20_000; i++) seed = seed * 31 + (seed >> 7);
    }

    static void spin(long ms) {
        for (long start = System.nanoTime(); since(start) < ms; ) inner();
    }

    static void nap(long ms) {
        try {
            Thread.sleep(ms); // napping
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    static void descend(int depth, Runnable then) {
        if (depth == 0) then.run();
        else descend(depth - 1, then);
    }

    static long timed(Runnable work) {
        long start = System.nanoTime();
        descend(2, work);
        return since(start);
    }

    static void enterMonitor() {
        synchronized (monitor) {
            seed++;
        }
    }

    static void takeLock() {
        lock.lock();
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void allocate() {
        for (long start = System.nanoTime(); since(start) < 700; )
            for (int i = 0; i < 10_000; i++) kept[(int) (seed++ * 7919 % kept.length)] = new byte[64];
    }

    static class Shape {
        long work() {
            inner();
            return 1;
        }
    }

    /** Loading it deoptimises the callers of Shape.work, which are on the stack by then. */
    static class Late extends Shape {
        long work() {
            spin(300);
            return 2;
        }
    }

    static Shape shape = new Shape();

    static void changeOnce(boolean isDue) {
        if (!isDue) return;
        try {
            shape = (Shape) Class.forName("com.example.Till$Late").getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
        shape.work();
    }

    static void deoptimised(boolean isDue) {
        shape.work();
        changeOnce(isDue);
    }

    public static void main(String[] arguments) throws Exception {
        String result = "{}";
        switch (arguments[0]) {
            case "basics":
                long hot = timed(() -> spin(600)), wait = timed(() -> nap(300));
                result = String.format("{\"spin\": %d, \"nap\": %d}", hot, wait);
                break;
            case "collect":
                allocate();
                long paused = 0;
                for (var each : java.lang.management.ManagementFactory.getGarbageCollectorMXBeans())
                    paused += each.getCollectionTime();
                result = "{\"paused\": " + paused + "}";
                break;
            case "deoptimise":
                for (int i = 0; i < 2000; i++) deoptimised(false);
                deoptimised(true);
                break;
            default:
                lock.lock();
                synchronized (monitor) {
                    start("a-thread-that-wants-the-monitor", Till::enterMonitor);
                    start("a-thread-that-wants-the-lock", Till::takeLock);
                    nap(300);
                    System.out.println("ready");
                    System.in.read();
                }
        }
        System.out.println(result);
        Stage.awaitRecorder();
    }
}
