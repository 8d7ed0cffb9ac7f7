"""The embedded world's scenes as pictures in COCO's format, so that the path for users' pictures can be run."""

import json


def export_coco(world, folder, n_pictures):
    """Write a world's first pictures, with their captions and categories. Return the captions file."""
    folder.mkdir(parents=True, exist_ok=True)
    labels = world.categories[:n_pictures]
    categories = {name: number for number, name in enumerate(sorted(set(labels)), 1)}
    images, captions, instances = [], [], []
    for item, label in enumerate(labels):
        picture, name = world.picture(item), f"{world.names[item]}.png"
        picture.save(folder / name)
        width, height = picture.size
        images.append({"id": item, "file_name": name, "width": width, "height": height})
        for text in world.captions[item]:
            captions.append({"id": len(captions), "image_id": item, "caption": text})
        outline = [0, 0, width, 0, width, height, 0, height]
        whole = {"segmentation": [outline], "area": width * height, "bbox": [0, 0, width, height], "iscrowd": 0}
        instances.append({"id": item, "image_id": item, "category_id": categories[label], **whole})
    listed = [{"id": number, "name": name, "supercategory": "shape"} for name, number in categories.items()]
    shared = {"info": {}, "licenses": [], "images": images}
    (folder / "instances.json").write_text(json.dumps({**shared, "annotations": instances, "categories": listed}))
    (folder / "captions.json").write_text(json.dumps({**shared, "annotations": captions}))
    return folder / "captions.json"
