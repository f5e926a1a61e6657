import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

/** One hot function and one wait. Prints the milliseconds spent in each. */
public class Service {
    static final ReentrantLock lock = new ReentrantLock();
    static int seed = 1;

    static void hotLoop() {
        for (int i = 0; i < 1_000_000; i++) seed = seed * 31 + (seed >> 7);
    }

    static void knownWait() throws InterruptedException {
        Thread.sleep(100);
    }

    static void contend() {
        lock.lock();
    }

    /** Leaves one worker idle, and another waiting for the lock. */
    static void startPool() {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        lock.lock();
        pool.execute(Service::contend);
        pool.execute(Thread::yield);
    }

    public static void main(String[] arguments) throws InterruptedException {
        startPool();
        long hot = 0, wait = 0;
        for (int round = 0; round < 5; round++) {
            long start = System.nanoTime();
            while (System.nanoTime() - start < 120_000_000) hotLoop();
            long middle = System.nanoTime();
            knownWait();
            hot += middle - start;
            wait += System.nanoTime() - middle;
        }
        System.out.printf("{\"hot\": %d, \"wait\": %d}%n", hot / 1_000_000, wait / 1_000_000);
        com.example.Stage.awaitRecorder();
    }
}
