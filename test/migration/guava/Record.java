// Writes answers.jsonl: what Guava's RateLimiter answers on a manual clock. The steps are those of test/vectors.
//
//   javac -cp guava.jar -d classes Record.java
//   java -cp guava.jar:classes com.google.common.util.concurrent.Record > answers.jsonl
//
// It is in Guava's package, because only there can a RateLimiter be given a clock.
package com.google.common.util.concurrent;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;

public class Record extends RateLimiter.SleepingStopwatch {
  private final List<String> steps = new ArrayList<>();
  private final RateLimiter limiter;
  private final int rate;
  private long nowMs = 0;

  Record(int rate) {
    this.rate = rate;
    this.limiter = RateLimiter.create(rate, this);
  }

  @Override
  protected long readMicros() {
    return nowMs * 1000;
  }

  @Override
  protected void sleepMicrosUninterruptibly(long micros) {}

  private void note(String method, Object argument, Object answer) {
    steps.add("[" + nowMs + ",\"" + method + "\"," + argument + "," + answer + "]");
  }

  private Record at(long ms) {
    nowMs = ms;
    return this;
  }

  private Record tryAcquire(int permits, int times) {
    while (times-- > 0) note("tryAcquire", permits, limiter.tryAcquire(permits));
    return this;
  }

  private Record setRate(int rate) {
    limiter.setRate(rate);
    note("setRate", rate, null);
    return this;
  }

  private Record randomly(String method) {
    Random random = new Random(rate);
    for (int step = 0; step < 80; step++) {
      nowMs += step % 30 == 29 ? 5003 : random.nextInt(130);
      if (method.equals("tryAcquire")) tryAcquire(1, 1);
      else if (method.equals("acquire")) note(method, 1, Math.round(limiter.acquire() * 1000));
      else note(method, 250, limiter.tryAcquire(250, TimeUnit.MILLISECONDS));
    }
    return this;
  }

  private void print(String name) {
    System.out.println("{\"name\":\"" + name + "\",\"rate\":" + rate + ",\"steps\":[" + String.join(",", steps) + "]}");
  }

  public static void main(String[] arguments) {
    new Record(5).randomly("tryAcquire").print("tryAcquire");
    new Record(10).randomly("acquire").print("acquire");
    new Record(8).randomly("tryAcquireWithin").print("timeout");
    new Record(5).tryAcquire(50, 1).at(9000).tryAcquire(1, 1).print("large call");
    new Record(100).at(2000).setRate(2).tryAcquire(1, 8).print("lower rate");
    new Record(2).at(2000).setRate(10).tryAcquire(1, 15).at(5000).tryAcquire(1, 15).print("higher rate");
  }
}
