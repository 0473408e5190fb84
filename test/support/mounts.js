import {execFileSync, spawnSync} from 'node:child_process'
import {existsSync, mkdirSync, statfsSync, truncateSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {temporaryDirectory} from './disk.js'

const mayMount = spawnSync('unshare', ['--mount', 'true']).status === 0
const installed = (program) => spawnSync('sh', ['-c', `command -v ${program}`]).status === 0

/** Why this machine has no such filesystem to offer, or false. */
export const noSmallDisk = !mayMount && 'mounting needs root'
export const noCaseFoldingDisk =
  noSmallDisk ||
  (!(existsSync('/dev/fuse') && existsSync('/dev/loop-control')) && 'it needs FUSE and a loop device') ||
  (!(installed('mkfs.exfat') && installed('mount.exfat-fuse')) && 'it needs exfatprogs and exfat-fuse')

function mount(t, ...args) {
  const point = join(temporaryDirectory(t), 'disk')
  mkdirSync(point)
  execFileSync('mount', [...args, point], {stdio: 'pipe'})
  t.after(() => execFileSync('umount', ['--lazy', point]))
  return point
}

export const smallDisk = (t, bytes) => mount(t, '-t', 'tmpfs', '-o', `size=${bytes}`, 'tmpfs')

/** exFAT, which ignores case and has no links or permissions. */
export function caseFoldingDisk(t) {
  const image = join(temporaryDirectory(t), 'image')
  writeFileSync(image, '')
  truncateSync(image, 32 * 1024 * 1024)
  execFileSync('mkfs.exfat', [image], {stdio: 'pipe'})
  return mount(t, '-t', 'exfat-fuse', '-o', 'loop', image)
}

export function freeBytes(disk) {
  const {bavail, bsize} = statfsSync(disk)
  return bavail * bsize
}

/** Takes all but `spare` of the free bytes, and returns the file that holds them. */
export function fill(disk, spare = 0) {
  const path = join(disk, 'filler')
  writeFileSync(path, Buffer.alloc(freeBytes(disk) - spare, 1), {flag: 'a'})
  return path
}
