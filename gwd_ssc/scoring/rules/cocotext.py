"""The protocol of COCO-Text's toolbox, in which illegible words count like any other."""

from gwd_ssc.scoring.rules.scene import Scene, Tally, ratio


def match(scene: Scene, threshold: float) -> Tally:
    """Each word, in order, takes its best free detection, if the IoU is at least `threshold`."""
    shared, words, detections = scene.areas()
    iou = ratio(shared, words + detections - shared)
    true = 0
    for row in iou:
        if row.max(initial=0) >= threshold:
            iou[:, row.argmax()] = 0
            true += 1
    return Tally(true, iou.shape[0], true, iou.shape[1])
