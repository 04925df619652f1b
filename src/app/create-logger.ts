import pino, { type Logger } from 'pino'
import type { Config } from '../config/load-config.ts'

/** Lines beyond this are dropped, so that a stalled reader cannot exhaust the daemon's memory. */
const maxBufferedBytes = 16 * 1024 * 1024
const joinWindowMs = 5

/** JSON lines on stdout, written in batches. */
export function createLogger({
  logLevel = 'info',
}: Pick<Config, 'logLevel'>): Logger & { discardBufferedLines(): void } {
  const destination = pino.destination({ sync: false, maxLength: maxBufferedBytes })
  // A full disk or a closed pipe loses log lines, and must not stop the daemon.
  destination.on('error', () => {})
  // The destination copies its whole buffer on each write, and wakes a thread, so lines are joined.
  const lines: string[] = []
  function write(line: string): void {
    if (lines.push(line) === 1) setTimeout(() => destination.write(lines.splice(0).join('')), joinWindowMs)
  }
  const log = pino({ level: logLevel, base: undefined }, { write })
  return Object.assign(log, { discardBufferedLines: () => destination.destroy() })
}
